-- What a column's name suggests. A hint is a kind, a reason to leave the column out, or a clue that the values settle.

-- A term is a word, or adjacent words joined; one that starts with "=" must be the whole name. The lowest rank wins,
-- so email_status is a category, company_phone a phone and company_name an organisation.
CREATE OR REPLACE FUNCTION pgmatch._infer_terms() RETURNS jsonb
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
SELECT jsonb_object_agg(term, jsonb_build_array(rank, hint))
FROM (VALUES
    (1, 'secret', 'password passwd pwd passwort passphrase motdepasse contrasena senha wachtwoord token secret apikey
        accesskey privatekey sessionid sessionkey securitystamp securityanswer otp totp cvv cvc'),
    (1, 'audit', 'created updated modified deleted inserted imported ingested loaded synced extracted scraped crawled
        createdat updatedat createdon updatedon createdby updatedby modifiedby createddate modifieddate lastupdated
        lastmodified lastmodifieddate datecreated datemodified dateadded addedon addedat addedby enteredby changedby
        changedat changedon editedby createdate createtime createdt createuser creationdate creationtime updatedate
        updatetime updatedt updateuser modifydate insertdate importdate loaddate loadts lastupdate lastsync lastlogin
        lastseen lastactivity lastactive lastsignin lastcontacted firstseen signup datejoined joinedat registeredat
        verifiedat confirmedat archivedat etl batchid loadid runid importid importbatch rowversion lockversion
        recordversion rowhash etag xmin systemmodstamp concurrencystamp sysperiod validfrom validto fivetran airbyte dbt
        sdc erstellt geandert angelegt datecreation datemodification fechacreacion fechamodificacion'),
    (1, 'version', '=version =revision =rev'),
    (1, 'origin', '=source =src =quelle =fuente =dataset =file sourcesystem sourcefile sourcetable sourcedataset
        sourcename sourcedb datasource recordsource leadsource originsystem importfile inputfile utm'),
    (1, 'key', '=id =pk =uuid =guid =rowid =rowguid =rownum =rownumber =row =recid =recordid =uniqueid =index =idx =seq
        =unnamed =objectid =sourceid surrogate'),
    (2, 'category', 'type status flag verified valid optin optout consent typ tipo statut'),
    (2, 'identifier', 'ipaddress macaddress'),
    (2, 'website', 'website url homepage webaddress domain webseite siteweb linkedin'),
    (3, 'email', 'email emails =mail emailaddress emailid mailadresse courriel correo'),
    (3, 'phone', 'phone phones telephone tel mobile cell cellphone fax telefax phoneno phonenumber msisdn whatsapp
        contactnumber contactno telefon telefonnummer handy mobil telefono telefone telefoon movil celular portable
        puhelin telepon τηλεφωνο телефон 电话 手机 電話 電話番号 전화번호'),
    (3, 'postcode', 'postcode postalcode postal zip zipcode pincode plz postleitzahl codepostal codigopostal =cp =cap
        cep postnummer postnr eircode'),
    (3, 'birth', 'dob birthdate dateofbirth birthday =born =birth bornat geburtsdatum geburtstag naissance nacimiento
        nascimento nascita geboortedatum dogumtarihi urodzenia narozeni nasterii syntymaaika fodelsedatum fodselsdato
        tanggallahir γεννησησ рождения народження 出生日期 生日 生年月日 생년월일'),
    (3, 'latitude', 'latitude lat breitengrad latitud latitudine'),
    (3, 'longitude', 'longitude lon lng =long geolong gpslong langengrad longitud longitudine'),
    (3, 'identifier', 'id uuid guid identifier ssn socsec socialsecurity nino passport licence license mrn npi dni nif
        cpf iban vin serial doi issn orcid username login accountno accountnumber'),
    (3, 'organisation_id', 'vat vatid taxid ein duns lei abn siren siret cnpj kvk ustid companynumber
        registrationnumber'),
    (3, 'product_id', 'sku ean upc gtin isbn asin mpn barcode modelno modelnumber partno partnumber artikelnummer'),
    (3, 'house', 'streetnumber streetno housenumber houseno buildingnumber hausnummer hausnr huisnummer'),
    (3, 'category', 'birthcountry countryofbirth'),
    (3, 'short_text', 'birthplace placeofbirth geburtsort lieudenaissance lugardenacimiento jobtitle'),
    (3, 'full_name', 'fullname personname contactname andsurname andlast firstlast nomcomplet nomprenom nombrecompleto
        yapellidos nomecompleto undnachname adsoyad adisoyadi ονοματεπωνυμο фио піб 姓名 氏名 성명'),
    (4, 'given_name', 'firstname givenname givennames forename forenames fname firstnm namefirst =first =given
        middlename mname =middle middleinitial nickname preferredname christianname vorname prenom voornaam primernombre
        fornamn fornavn etunimi imie prenume keresztnev namadepan =名 שםפרטי'),
    (4, 'family_name', 'lastname surname familyname lname lastnm namelast sname =last maidenname nachname familienname
        nomdefamille apellido apellidos cognome sobrenome achternaam efternamn nazwisko efternavn etternavn sukunimi
        prijmeni priezvisko prezime vezeteknev soyad soyadi namabelakang επωνυμο фамилия прізвище =姓 姓氏 =성 משפחה'),
    (4, 'date', 'date dt datum fecha timestamp released founded published'),
    (4, 'short_text', 'city town suburb locality village municipality neighborhood neighbourhood district county stadt
        ort wohnort ville ciudad cidade citta plaats woonplaats miasto sehir город 城市 occupation profession venue
        journal'),
    (4, 'category', 'state province region country nationality language currency category genre colour color salutation
        prefix suffix honorific land bundesland pays pais provincia kategorie categorie categoria anrede'),
    (4, 'gender', 'gender sex geschlecht sexe sexo'),
    (4, 'industry', 'industry sector branche naics sic legalform'),
    (4, 'price', 'price cost msrp preis prix precio prezzo prijs preco'),
    (4, 'number', 'amount total quantity qty count weight height width length duration age year salary revenue balance
        score rating capacity betrag menge gewicht jahr annee ano montant importe'),
    (5, 'address', 'address addr street addressline strasse anschrift adresse adres rue direccion calle domicilio
        indirizzo endereco straat adress adresa osoite ulica alamat адрес 地址 住所 주소'),
    (5, 'list', 'tags keywords authors coauthors categories genres skills aliases labels actors ingredients interests'),
    (5, 'long_text', 'description desc descr notes note comment comments remarks summary abstract bio body beschreibung
        descripcion descrizione'),
    (6, 'organisation', 'company companies companyname organisation organization organisations organizations org orgname
        business employer vendor vendors supplier suppliers manufacturer brand publisher institution affiliation agency
        firm merchant counterparty legalname tradingname dba school university hospital restaurant firma firmenname
        unternehmen hersteller lieferant entreprise societe raisonsociale fournisseur marque empresa razonsocial
        proveedor marca azienda ragionesociale bedrijf bedrijfsnaam sirket компания организация 公司 公司名称 会社名'),
    (6, 'product', 'product products productname item items song track album book movie produkt artikel produit
        producto'),
    (6, 'title', 'title titel titre titulo'),
    (6, 'person', 'person people persons customers users members leads contact contacts patient patients employee
        employees student students author director manager attendee attendees ansprechpartner'),
    (6, 'short_text', 'artist band'),
    (6, 'name', '=name =names =nom =nombre =nome =naam =namn =customer =client =owner =payee =account =kunde =cliente
        displayname customername custname clientname ownername payeename accountname membername leadname guestname
        donorname holdername billingname shippingname kundenname =navn =nimi =jmeno =meno =ime =nama =ad =adi =isim
        =ονομα =имя =імя =名字 =名前 =이름'),
    (7, 'label', 'name names nm nom nombre nome naam namn'),
    (7, 'code', 'code no nr num number ref reference key model nummer numero codigo')
) AS vocabulary (rank, hint, terms), regexp_split_to_table(terms, '[[:space:]]+') AS term
$$;

CREATE OR REPLACE FUNCTION pgmatch._infer_hint(name text) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    words text[] := string_to_array(pgmatch._normalise_words(
        translate(regexp_replace(name COLLATE "C", '([a-z])([A-Z])', E'\\1 \\2', 'g'), '0123456789', '          ')
    ), ' ');
BEGIN
    RETURN (
        SELECT entry ->> 1
        FROM (
            SELECT array_to_string(words[first:last], ''), last - first, last
            FROM generate_subscripts(words, 1) AS first,
                generate_series(first, least(first + 2, cardinality(words))) AS last
            UNION ALL
            SELECT '=' || array_to_string(words, ''), 0, 0
        ) AS terms (term, span, last), jsonb_extract_path(pgmatch._infer_terms(), term) AS entry
        WHERE entry IS NOT NULL
        -- Among equals, the longer term and then the later one: the last word of a name says what it holds.
        ORDER BY entry -> 0, span DESC, last DESC
        LIMIT 1
    );
END
$$;
